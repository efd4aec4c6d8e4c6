"""`python -m llmpsrl`."""

from llmpsrl.cli import main

if __name__ == "__main__":
    main()
