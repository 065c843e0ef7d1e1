"""Masks credentials as traffic is recorded, before anything is stored."""
