"""Talk to model servers: one translation for each wire format, over the official SDKs."""
