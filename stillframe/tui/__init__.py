"""The viewer. `app.Viewer` opens it, and only `stillframe view` imports it."""
