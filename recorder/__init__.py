"""Recording: taps, running the agent, provenance and telemetry."""
