"""Forecasting chaotic data: its time scale, the evidence for it, Fern's recipe and a filter."""
