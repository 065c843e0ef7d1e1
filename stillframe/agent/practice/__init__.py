"""Only a command. The practice sites themselves are in `stillframe.experiments.sites`."""
