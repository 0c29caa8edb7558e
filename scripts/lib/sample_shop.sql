-- The made-up shop that scripts/quickstart mounts.
BEGIN;

CREATE TABLE customers (
    id     INTEGER PRIMARY KEY,
    name   TEXT NOT NULL,
    city   TEXT,
    joined DATE NOT NULL
);

INSERT INTO customers VALUES
    (1, 'Amara Okafor', 'Lagos', '2023-01-09'),
    (2, 'Zoë Lindqvist', 'Malmö', '2023-02-17'),
    (3, 'Ito, Haruki', 'Kyoto', '2023-05-02'),
    (4, 'Inês Carvalho', NULL, '2023-08-23'),
    (5, 'Sam "Sprocket" Reed', 'Leeds', '2023-11-30');

CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    product     TEXT NOT NULL,
    total       REAL NOT NULL,
    placed      DATETIME NOT NULL
);

WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10000)
INSERT INTO orders
SELECT n,
       1 + n * 7 % 5,
       CASE n % 4 WHEN 0 THEN 'bobbin' WHEN 1 THEN 'thread' WHEN 2 THEN 'needle' ELSE 'thimble' END,
       (199 + n * 7919 % 20000) / 100.0,
       datetime('2024-01-01', '+' || (n * 47) || ' minutes')
FROM numbers;

COMMIT;
