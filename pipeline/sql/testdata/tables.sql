users: select range as id, 'user' || range as name, ['DE', 'US', 'FR', null][1 + range % 4] as country, date '2024-01-29' + cast(range * 11 as integer) as signup,
  nullif(range // 3, range) as manager, ' User' || range % 7 || '@Example' || range % 3 || '.com ' as email from range(12);
events: select range as id, range * 7 % 11 as user_id, ['view', 'cart', 'view', 'buy', 'view'][1 + range % 5] as kind,
  timestamp '2024-02-27 22:00:00' + interval (range * range * 97) second as ts, case when range % 6 > 0 then '/p/' || range % 4 || '?utm=' || range % 3 end as url from range(80);
orders: select range as id, nullif(range * 5 % 13, 4) as user_id, date '2024-01-01' + cast(range * 5 as integer) as day, ['paid', 'paid', 'open', 'void'][1 + range % 4] as status,
  cast(nullif(range * 37 % 101, 10) * 1.25 as decimal(18, 2)) as amount, range % 5 as quantity, cast(range % 7 as double) / 4 as rate, range % 3 = 0 as is_gift,
  [range % 3, range % 2, null][1:range % 4] as tags from range(40);
plans: select range as id, range % 6 as user_id, date '2024-01-01' + cast(range * 23 as integer) as started,
  case when range % 3 > 0 then date '2024-03-01' + cast(range * 31 as integer) end as ended, 10 * (1 + range % 4) as mrr from range(10);
nothing: select range as id, 'x' as name from range(0);
