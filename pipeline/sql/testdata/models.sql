-- Sessions
with gaps as (select *, case when ts - lag(ts) over w > interval 30 minute or lag(ts) over w is null then 1 else 0 end as is_new from events window w as (partition by user_id order by ts)),
numbered as (select *, sum(is_new) over (partition by user_id order by ts rows unbounded preceding) as session from gaps)
select user_id, session, min(ts) as started, max(ts) - min(ts) as length, count(*) as events, first(url order by ts) as landing, last(url order by ts) as exit, arg_max(kind, ts) as last_kind from numbered group by all;
select user_id, ts, date_diff('minute', lag(ts) over (partition by user_id order by ts), ts) as minutes, epoch(ts - min(ts) over (partition by user_id)) as seconds, extract(epoch from ts) as e from events;
select md5(user_id::varchar || '-' || strftime(ts, '%Y%m%d')) as session_id, string_agg(kind, ' > ' order by ts) as path, count(distinct url) as pages from events group by 1;
-- Cohorts and retention
with first_order as (select user_id, date_trunc('month', min(day)) as cohort from orders group by 1)
select cohort, datediff('month', cohort, date_trunc('month', day)) as age, count(distinct o.user_id) as active,
  round(100.0 * count(distinct o.user_id) / first_value(count(distinct o.user_id)) over (partition by cohort order by age), 1) as percent
from orders o join first_order using (user_id) group by 1, 2 order by 1, 2;
select u.signup, count(distinct u.id) as size, count(distinct e.user_id) filter (where e.ts::date between u.signup + 1 and u.signup + 30) as retained from users u left join events e on e.user_id = u.id group by 1;
select d.day, (select count(distinct user_id) from events where ts::date between d.day - 6 and d.day) as weekly_active from (select distinct ts::date as day from events) d;
-- Funnels
with steps as (select user_id, min(ts) filter (where kind = 'view') as viewed, min(case when kind = 'cart' then ts end) as carted, min(ts) filter (kind = 'buy') as bought from events group by user_id)
select count(viewed) as views, count_if(carted > viewed) as carts, sum((bought > carted and bought < carted + interval '1 day')::int) as buys, buys / nullif(views, 0) as rate from steps;
select kind, count(*) as n, n / lag(n) over (order by n desc, kind) as step, n * 1.0 / sum(n) over () as share from events group by kind order by n desc, kind;
select b.id, v.id as view_id from (from events where kind = 'buy') b asof left join (from events where kind = 'view') v on b.user_id = v.user_id and b.ts > v.ts;
select b.id, v.url from events b left join lateral (select url from events where user_id = b.user_id and ts < b.ts order by ts desc limit 1) v on true where b.kind = 'buy';
-- Recurring revenue
with months as (select generate_series::date as month from generate_series(date '2024-01-01', date '2024-12-01', interval 1 month)),
monthly as (select u.user_id, month, coalesce(sum(mrr), 0) as mrr from months cross join (select distinct user_id from plans) u
  left join plans p on p.user_id = u.user_id and started <= month and (ended is null or ended > month) group by all),
changes as (select *, lag(mrr, 1, 0) over (partition by user_id order by month) as previous from monthly)
select month, case when previous = 0 and mrr > 0 then 'new' when mrr = 0 and previous > 0 then 'churn' when mrr > previous then 'expansion' when mrr < previous then 'contraction' else 'flat' end as movement,
  sum(mrr - previous) as change from changes group by all order by all;
select id, unnest(generate_series(date_trunc('month', started), coalesce(ended, date '2024-12-31'), interval '1 month'))::date as month, mrr from plans;
select p.id, m.month from plans p, generate_series(date_trunc('month', started), ended, interval 1 month) as m(month);
-- Deduplication and history
select * exclude (tags) from orders qualify row_number() over (partition by user_id order by day desc, id) = 1;
select distinct on (user_id) user_id, id, amount from orders order by user_id, amount desc nulls last, id;
select * exclude (rn) from (select id, lower(trim(email)) as email, row_number() over (partition by lower(trim(email)) order by id) as rn from users) where rn = 1;
select user_id, status, day as valid_from, coalesce(lead(day) over w - 1, '9999-12-31') as valid_to, lead(day) over w is null as is_current from orders window w as (partition by user_id order by day);
select id, last_value(url ignore nulls) over (partition by user_id order by ts) as filled, lag(url ignore nulls) over (order by id) as previous, lead(url, 1, 'none' ignore nulls) over (order by id) as next from events;
select user_id, min(day) as first_day, count(*) as streak from (select user_id, day, day - cast(row_number() over (partition by user_id order by day) as integer) as island
  from (select distinct user_id, ts::date as day from events)) group by user_id, island;
-- Date spines
with recursive days(day) as (select date '2024-02-25' union all select day + interval 1 day from days where day < '2024-03-05')
select day, count(e.id) as n, avg(count(e.id)) over (order by day rows between 2 preceding and current row) as average from days left join events e on e.ts::date = day group by day order by day;
with bounds as (select min(day) as low, max(day) as high from orders) select unnest(generate_series(low, high, interval 7 day)) as week from bounds;
select d::date as day, coalesce(sum(amount), 0) as total from generate_series((select min(day) from orders), (select max(day) from orders), interval 1 day) t(d) left join orders on day = d group by 1;
select d, year(d) y, quarter(d) q, week(d) w, isodow(d) i, dayofweek(d) dow, dayname(d) n, monthname(d) mn, last_day(d) l, dayofyear(d) doy, yearweek(d) yw from range(date '2023-12-25', date '2024-01-10', interval 1 day) t(d);
select date '2024-01-01' + i::int as day, date '2024-01-31' + interval (i) month as month, date '2024-01-01' + i * interval '1 day' as other from range(5) t(i);
select day, sum(amount) over (order by day range between interval 14 days preceding and current row) as recent, sum(amount) over (partition by year(day), month(day) order by day) as to_date from orders;
select time_bucket(interval 6 hour, ts) as bucket, time_bucket(interval 3 month, ts::date) as quarter, count(*) as n from events group by all;
-- Pivots, rankings and distributions
select strftime(day, '%Y-%m') as month, sum(case when status = 'paid' then amount else 0 end) as paid, sum(amount) filter (where status = 'open') as open, count(case status when 'void' then 1 end) as void, max(is_gift) as gift from orders group by month;
select coalesce(country, 'all') as country, status, grouping(country, status) as level, sum(amount) as total from orders o join users u on u.id = o.user_id group by rollup (country, status);
with rfm as (select user_id, date '2024-12-31' - max(day) as recency, count(*) as frequency, sum(amount) as money from orders where user_id is not null group by 1)
select user_id, ntile(4) over (order by recency desc, user_id) || '' || ntile(4) over (order by money, user_id) as score, percent_rank() over (order by frequency) as p, cume_dist() over (order by frequency) as c from rfm;
select status, median(amount) as m, quantile_cont(amount, 0.9) as p90, percentile_cont(0.25) within group (order by quantity) as p25, percentile_disc(0.5) within group (order by amount) as d,
  quantile_disc(day, 0.3) as dd, stddev(amount) as s, var_pop(rate) as v, stddev_pop(quantity) as sp, corr(rate, quantity) as c, covar_pop(rate, quantity) as cp, avg(amount) as a from orders group by 1;
select floor(amount / 25) * 25 as bucket, count(*) as n, round(avg(amount), 2) as average, round(sum(amount) * 0.19, 2) as tax, (sum(amount) / 3)::decimal(10, 2) as third from orders group by 1 order by 1;
select id, (amount - avg(amount) over ()) / stddev_samp(amount) over () as z, sum(amount) over (order by amount desc, id) / sum(amount) over () <= 0.8 as is_top from orders;
select split_part(trim(email), '@', 2) as domain, list(id order by id desc) as ids, string_agg(distinct country, ',' order by country) as countries, list_sort(array_agg(distinct country)) as sorted from users group by 1;
select regexp_extract(url, 'utm=(\d+)', 1) as campaign, regexp_replace(url, '\?.*', '') as page, count(*) as n from events group by all;
with recursive tree as (select id, name, 0 as depth, name as path, [id] as ids from users where manager is null
  union all select u.id, u.name, depth + 1, path || '/' || u.name, list_append(ids, u.id) from users u join tree t on u.manager = t.id where not list_contains(ids, u.id)) from tree;
select a.status as first, b.status as second, count(*) as n from orders a join orders b on a.user_id = b.user_id and a.id < b.id group by all having n > 1 order by n desc, 1, 2 limit 5;
select coalesce(a.month, b.month) as month, a.n as orders, b.n as signups from (select date_trunc('month', day) as month, count(*) n from orders group by 1) a
  full outer join (select date_trunc('month', signup) as month, count(*) n from users group by 1) b on a.month = b.month + interval 1 month;
