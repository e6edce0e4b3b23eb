"""What a report looks like, apart from any way of drawing it. Figures and the page both draw this.

A *position* is an index into `report.rows` and `report.clouds`; a *row number* is the user's own.
"""
