"""Judge the probes of an audit against the exact answers, and name the weakest role."""
