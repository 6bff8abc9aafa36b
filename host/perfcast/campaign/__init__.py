"""Campaigns: what to measure, and measuring it."""
