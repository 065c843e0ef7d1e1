"""Finds the runs in a folder or a repository. The unit is a task's attempt, and not a file.

`walk` visits the folders. `one_run` joins the files of a folder that holds one result. `missing`
adds the attempts that left no result, and `repeats` takes out what would be counted twice.
"""
