"""Leads issues through the stages, and keeps the record."""
