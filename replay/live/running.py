from stillframe._core.replay.live.run import LiveReplay as LiveReplay  # FORWARD
