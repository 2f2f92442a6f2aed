from bills import split_bill


def test_an_even_bill_is_split_evenly():
    assert split_bill(900, 3) == [300, 300, 300]


def test_no_cent_is_lost():
    assert sum(split_bill(1000, 3)) == 1000
