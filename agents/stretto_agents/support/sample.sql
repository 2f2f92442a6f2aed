-- Fictional orders of a fictional shop. A new order book starts with them.
INSERT INTO orders (number, item, cents, status, email) VALUES
    ('1001', 'Enamel mug', 1800, 'delivered', 'customer-1001@example.com'),
    ('1002', 'Espresso machine', 24900, 'delivered', 'customer-1002@example.com'),
    ('1003', 'Tea towels', 1250, 'shipped', 'customer-1003@example.com'),
    ('1004', 'Milk jug', 2200, 'delivered', NULL),
    ('1005', 'Coffee filters', 900, 'lost', 'customer-1005@example.com');
