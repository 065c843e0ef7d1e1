"""The agent's process: starting and stopping it, copying its output, and hooking its runtime."""
