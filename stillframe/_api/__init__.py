"""The functions of the public API, one file a job. Import them from `stillframe`."""
