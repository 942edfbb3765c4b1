"""What results files show, as terminal tables, JSON, CSV and one HTML page."""
