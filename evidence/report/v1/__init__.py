"""Version 1 of the report. Its output is frozen: published bundles verify against every byte.

So it reads no clock, locale or setting, and has its own copy of anything that the rest of
stillframe may improve, such as statistics and the formatting of durations. From outside this
package it imports only the bundle's manifest and line reader, which the bundle format fixes.

`document.render_page` renders a `data.ReportData`. `from_bundle` builds one from a bundle's files.
"""
