"""Reading pickles as data, without `pickle`: nothing in a file is ever imported or called."""
