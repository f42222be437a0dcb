"""The REST API. Routes translate; the rules live behind them."""
