"""Lists what a bundle would still show and might matter, for its author to judge.

`sources` takes the text out of the public records, `phrases` cuts it up as a reader would,
`doubts` finds the doubtful values in each phrase, and `listing` ranks them and makes the rows.
"""
