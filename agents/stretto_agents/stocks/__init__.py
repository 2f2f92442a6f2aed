"""The stock-analysis team: a thesis, two analysts and a manager. It is not financial advice."""
