"""What a run is made of: entries as they were recorded, and the events and steps that they mean."""
