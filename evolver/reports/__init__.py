"""Run folders as statistics, figures and one HTML page."""
