"""What people look at: drawn programs, the viewer, statistics, plots and the HTML page."""
