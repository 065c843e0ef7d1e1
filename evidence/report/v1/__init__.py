"""Version 1 of the report. It is kept only to verify bundles of version 1, against every byte.

So it reads no clock, locale or setting, and has its own copy of anything that the rest of
stillframe may improve, such as statistics and the formatting of durations. It imports nothing
else of ours.

`document.render_page` renders a `data.ReportData`. `bundle/report_v1.py`, which is frozen too,
builds one from a bundle's files.
"""
