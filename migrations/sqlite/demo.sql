-- The sample shop of `levee demo`.
-- Its rows follow from their numbers, so every copy is the same.

begin;

create table categories (
    id   integer primary key,
    name text not null unique
);

create table products (
    id          integer primary key,
    sku         text not null unique,
    name        text not null,
    description text not null default '',
    category_id integer not null references categories,
    price_cents integer not null check (price_cents >= 0),
    stock       integer not null default 0 check (stock >= 0)
);
create index products_by_category on products (category_id);

create table orders (
    id             integer primary key,
    customer_email text not null,
    status         text not null default 'new' check (status in ('new', 'paid', 'shipped')),
    placed_at      text not null default (strftime('%Y-%m-%dT%H:%M:%SZ'))
);

create table order_items (
    order_id    integer not null references orders on delete cascade,
    line        integer not null,
    product_id  integer not null references products,
    quantity    integer not null default 1 check (quantity > 0),
    price_cents integer not null,
    primary key (order_id, line)
);
create index order_items_by_product on order_items (product_id);

insert into categories (id, name) values
    (1, 'Kitchen'), (2, 'Dining'), (3, 'Lighting'), (4, 'Furniture'),
    (5, 'Storage'), (6, 'Garden'), (7, 'Office'), (8, 'Bath');

with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 10000),
    things(n, word, category, price) as (values
        (0, 'Mixing Bowl', 1, 1800), (1, 'Spice Rack', 1, 2400), (2, 'Utensil Holder', 1, 1400),
        (3, 'Serving Tray', 2, 2900), (4, 'Fruit Bowl', 2, 2200), (5, 'Coaster Set', 2, 1200),
        (6, 'Desk Lamp', 3, 4900), (7, 'Pendant Light', 3, 8900), (8, 'Lantern', 3, 3400),
        (9, 'Side Table', 4, 12900), (10, 'Stool', 4, 6900), (11, 'Bench', 4, 18900),
        (12, 'Wall Shelf', 5, 3900), (13, 'Coat Rack', 5, 5900), (14, 'Planter', 6, 2600),
        (15, 'Bird Feeder', 6, 1900), (16, 'Pen Cup', 7, 900), (17, 'Bookend', 7, 1600),
        (18, 'Soap Dish', 8, 800), (19, 'Mirror', 8, 7400)),
    materials(n, word) as (values
        (0, 'Oak'), (1, 'Walnut'), (2, 'Bamboo'), (3, 'Brass'), (4, 'Copper'),
        (5, 'Steel'), (6, 'Ceramic'), (7, 'Stoneware'), (8, 'Marble'), (9, 'Maple')),
    ranges(n, word) as (values
        (0, 'Harbor'), (1, 'Meadow'), (2, 'Alpine'), (3, 'Studio'), (4, 'Heritage'),
        (5, 'Coastal'), (6, 'Nordic'), (7, 'Orchard'), (8, 'Summit'), (9, 'Canyon')),
    sizes(n, word) as (values
        (0, 'Mini'), (1, 'Small'), (2, 'Medium'), (3, 'Large'), (4, 'Extra Large'))
insert into products (id, sku, name, description, category_id, price_cents, stock)
select numbers.n,
    'LV-' || (100000 + numbers.n),
    ranges.word || ' ' || materials.word || ' ' || things.word || ', ' || sizes.word,
    'The ' || lower(things.word) || ' from our ' || ranges.word || ' range, made of '
        || lower(materials.word) || ' and finished by hand.',
    things.category,
    (things.price * (8 + materials.n + 2 * sizes.n) / 1000) * 100 + 99,
    numbers.n * 37 % 200
from numbers
cross join things on things.n = numbers.n % 20
cross join materials on materials.n = numbers.n / 20 % 10
cross join ranges on ranges.n = numbers.n / 200 % 10
cross join sizes on sizes.n = (numbers.n / 2000 + 2) % 5;

with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 2000)
insert into orders (id, customer_email, status, placed_at)
select n,
    'customer' || (n * 7 % 613) || '@example.com',
    case when n > 1980 then 'new' when n > 1930 then 'paid' else 'shipped' end,
    strftime('%Y-%m-%dT%H:%M:%SZ', '2025-01-01 08:00', (n * 251) || ' minutes')
from numbers;

with lines(n) as (values (1), (2), (3))
insert into order_items (order_id, line, product_id, quantity, price_cents)
select orders.id, lines.n, products.id, 1 + (orders.id + lines.n) % 7 / 5, products.price_cents
from orders
cross join lines on lines.n <= 1 + orders.id % 3
cross join products on products.id = 100 + (orders.id * 131 + lines.n * 1777) % 9900;

commit;
