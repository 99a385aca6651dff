"""Figures, and the HTML reports made of them."""
