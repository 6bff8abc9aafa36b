"""One HTML file about runs, models and a frontier."""
