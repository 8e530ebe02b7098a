"""Learning from interaction: settings, validation and the driving of the compiled loop."""
