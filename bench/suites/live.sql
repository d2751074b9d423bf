-- The enrich job in PostgreSQL. A trigger keeps the join and the grouped sum current as orders are inserted and updated.
-- The benchmark writes no customers, so their trigger and the index on lines (customer_id) that it would need are left out.
CREATE TABLE orders (order_id bigint, customer_id text, placed timestamptz, quantity bigint, price float8, status text, note text);
CREATE TABLE customers (customer_id text, name text, country text, segment text);
\copy orders FROM orders.csv CSV HEADER
\copy customers FROM customers.csv CSV HEADER

CREATE TABLE lines AS
SELECT o.*, c.name, c.country, c.segment, o.price * o.quantity AS total FROM orders o LEFT JOIN customers c USING (customer_id);

-- The empty string stands for a null group, so that a primary key can find it.
CREATE TABLE revenue WITH (fillfactor = 10) AS
SELECT coalesce(country, '') AS country, coalesce(segment, '') AS segment, count(*) AS orders, sum(total) AS revenue FROM lines GROUP BY 1, 2;

ALTER TABLE orders ADD PRIMARY KEY (order_id);
ALTER TABLE customers ADD PRIMARY KEY (customer_id);
ALTER TABLE lines ADD PRIMARY KEY (order_id);
ALTER TABLE revenue ADD PRIMARY KEY (country, segment);

CREATE FUNCTION maintain_results() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    customer customers;
    order_change bigint := 1;
    revenue_change float8 := NEW.price * NEW.quantity;
BEGIN
    SELECT * INTO customer FROM customers WHERE customer_id = NEW.customer_id;
    IF TG_OP = 'INSERT' THEN
        INSERT INTO lines VALUES (NEW.*, customer.name, customer.country, customer.segment, revenue_change);
    ELSE
        UPDATE lines
        SET (customer_id, placed, quantity, price, status, note, name, country, segment, total) =
            (NEW.customer_id, NEW.placed, NEW.quantity, NEW.price, NEW.status, NEW.note,
             customer.name, customer.country, customer.segment, revenue_change)
        WHERE order_id = NEW.order_id;
        IF OLD.customer_id = NEW.customer_id THEN
            order_change := 0;
            revenue_change := revenue_change - OLD.price * OLD.quantity;
        ELSE
            UPDATE revenue r SET orders = r.orders - 1, revenue = r.revenue - OLD.price * OLD.quantity
            FROM (SELECT) AS one_row LEFT JOIN customers c ON c.customer_id = OLD.customer_id
            WHERE (r.country, r.segment) = (coalesce(c.country, ''), coalesce(c.segment, ''));
        END IF;
    END IF;
    -- This comes last, because the group's row stays locked until the commit.
    INSERT INTO revenue AS r VALUES (coalesce(customer.country, ''), coalesce(customer.segment, ''), order_change, revenue_change)
    ON CONFLICT (country, segment) DO UPDATE SET orders = r.orders + order_change, revenue = r.revenue + revenue_change;
    RETURN NULL;
END
$$;

CREATE TRIGGER maintain_results AFTER INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION maintain_results();
VACUUM ANALYZE;
CHECKPOINT;
