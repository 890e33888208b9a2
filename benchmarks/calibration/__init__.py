"""The false discovery rate, power and interval coverage of the statistics, over a grid of designs."""
