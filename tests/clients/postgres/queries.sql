-- Joins
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k AND y > 20;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k WHERE y IS NULL;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k AND x = 'q';
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) RIGHT OUTER JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k < b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k WHERE coalesce(y, 0) = 0;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON false;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON NULL;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k IS NOT DISTINCT FROM b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k OR a.k + 1 = b.k;
SELECT count(*) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) CROSS JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y), (VALUES (1, true), (3, false), (4, NULL)) c(k, z);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (SELECT k, 1 AS one, coalesce(y, -1) AS y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)) s ON a.k = s.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN ((VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON b.k = c.k) ON a.k = b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON b.k = c.k ON a.k = b.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) RIGHT JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON b.k = c.k WHERE a.k = 1;
SELECT * FROM (VALUES (1.0), (2.50)) a(v) JOIN (VALUES (1.000), (2.5)) b(v) ON a.v = b.v;
SELECT * FROM (VALUES (interval '1 day')) a(v) JOIN (VALUES (interval '24 hours')) b(v) ON a.v = b.v;
SELECT * FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) a(v) JOIN (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) b(v) ON a.v = b.v;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k AND y = (SELECT max(y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k = b.k AND EXISTS (SELECT FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) WHERE c.k = b.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON a.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON count(*) > 0;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON a.k = c.k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);

-- USING and NATURAL
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k);
SELECT k, a.k, b.k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k);
SELECT k, a.*, b.* FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) RIGHT JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k) FULL JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) USING (k);
SELECT k, count(*) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k) GROUP BY k ORDER BY k;
SELECT a.k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k) GROUP BY k;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) NATURAL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) NATURAL FULL JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) NATURAL LEFT JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z);
SELECT * FROM (VALUES (1)) a(x) NATURAL JOIN (VALUES (2), (3)) b(y);
SELECT * FROM (VALUES (1, 2, 3)) a(x, y, z) JOIN (VALUES (3, 4, 1)) b(z, w, x) USING (z, x);
SELECT * FROM (VALUES (1)) a(k) JOIN (VALUES (1::int8)) b(k) USING (k);
SELECT * FROM (VALUES (1)) a(k) JOIN (VALUES (1.00)) b(k) USING (k);
SELECT j.* FROM ((VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k)) j;
SELECT j.m, n FROM ((VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k)) j(m, n);
SELECT a.x FROM ((VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k)) j;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (x);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) USING (k, k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ON true JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) USING (k);
SELECT * FROM (VALUES (1)) a(k) JOIN (VALUES ('1')) b(k) USING (k);

-- LATERAL
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT k + 1 AS m) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT k + 1 AS m) s, LATERAL (SELECT m * k AS p) u;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) CROSS JOIN LATERAL (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k >= a.k ORDER BY y DESC LIMIT 2) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN LATERAL (SELECT y, 1 AS one FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) s ON true;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN LATERAL (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k ORDER BY y LIMIT 1) s ON y > 20;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN LATERAL (SELECT a.k AS m) s ON x = 'q';
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) JOIN LATERAL (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) s ON y > 20;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT count(*), sum(y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (VALUES (k), (k * 10)) s(m);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT k UNION SELECT 2) s(m);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ORDER BY y LIMIT a.k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT y, rank() OVER (ORDER BY y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k <= a.k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT a.*) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT 1 AS k, a.k AS k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), generate_series(1, k) g;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN generate_series(2, k) g ON true;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN generate_series(1, k) WITH ORDINALITY g(v, i) ON v % 2 = 0;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), generate_series(1, k) g LEFT JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON c.k = g;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (SELECT a.k) s;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) RIGHT JOIN LATERAL (SELECT a.k) s ON true;
SELECT k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) LEFT JOIN LATERAL (SELECT a.k) s ON k > 1;
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), LATERAL (SELECT max(a.k)) s;

-- Scalar subqueries
SELECT (SELECT 1), (SELECT 'a' AS named), (SELECT 1 WHERE false), (SELECT NULL);
SELECT (SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n));
SELECT (SELECT 1, 2);
SELECT CASE WHEN n > 5 THEN (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)) END FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) WHERE n > 5;
SELECT k, (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE k <> 2;
SELECT k, (SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k > a.k ORDER BY y LIMIT 1 OFFSET 1) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT sum(y + a.k) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k GROUP BY b.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) HAVING count(*) > a.k + 2) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT (SELECT (SELECT a.k + b.k)) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE y = 30) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT max(y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k IN (SELECT c.k FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) WHERE c.k > a.k)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT max(m) FROM (SELECT y + a.k AS m FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) ORDER BY 1 LIMIT 2) s) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON c.k = b.k AND c.k > a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (SELECT k FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) WHERE z) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT v, (SELECT v::text) FROM (VALUES (1.0), (1.00), (1)) t(v);
SELECT v, (SELECT v::text) FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE k = (SELECT min(b.k) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k >= a.k);
SELECT x FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) ORDER BY (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) DESC, x;
SELECT (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k), count(*) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) GROUP BY 1;
SELECT k, (SELECT max(y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) GROUP BY k;
SELECT k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) GROUP BY k HAVING count(*) = (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT sum((SELECT max(y) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT x, sum((SELECT a.k)) OVER (ORDER BY (SELECT a.x)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT (SELECT 2) OFFSET (SELECT 1);
SELECT k, (SELECT x) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) GROUP BY k;
-- An aggregate of outer columns alone belongs to the outer query.
-- refused
SELECT (SELECT max(a.k)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, ARRAY(SELECT y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k ORDER BY y DESC) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT ARRAY(SELECT 1 WHERE false), ARRAY(SELECT 'a' UNION ALL SELECT NULL ORDER BY 1);

-- EXISTS, IN, ANY and ALL
-- refused
SELECT EXISTS (SELECT), EXISTS (SELECT NULL), NOT EXISTS (SELECT 1 WHERE false);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT * FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE NOT EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k AND y > 20);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE NOT EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k AND a.x = 'q');
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE NOT EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE a.k = 2);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT count(*) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k LIMIT 0);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k OFFSET 1);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) GROUP BY b.k HAVING count(*) = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT generate_series(3, b.k) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE x = 'p' OR EXISTS (SELECT 1 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k AND NOT EXISTS (SELECT FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) WHERE c.k = a.k));
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT FROM (SELECT k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE y > a.k * 10 ORDER BY y) s WHERE s.k = a.k);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE EXISTS (SELECT FROM generate_series(1, a.k) g WHERE g * 2 = a.k);
SELECT k, EXISTS (SELECT 1 / 0 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, k IN (SELECT k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)), k NOT IN (SELECT k FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, k IN (SELECT 1 WHERE false), k NOT IN (SELECT 1 WHERE false) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE k NOT IN (SELECT k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y));
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE k NOT IN (SELECT b.k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE y > a.k);
SELECT 1 IN (SELECT 1.0), '1' IN (SELECT 1), 1.5 IN (SELECT 2), NULL IN (SELECT 1);
SELECT v, v IN (SELECT 0::float8 UNION ALL SELECT 'NaN') FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v);
-- refused
SELECT 1 IN ((SELECT 1), 2), 2 IN ((SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n)));
SELECT 1 IN (SELECT 'a');
SELECT 1 IN (SELECT 1, 2);
SELECT k, k > ANY (SELECT k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)), k <= ALL (SELECT k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)), k <> SOME (SELECT k FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, k = ALL (SELECT b.k FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE b.k = a.k), k < ANY (SELECT 1 WHERE false) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT n, n = ANY (ARRAY[1, NULL]), n <> ALL ('{1,2}'), n > ALL ('{}'), n = ANY (NULL::int[]) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT n, n = ANY (ARRAY[n - 1, 2]), n < ALL (ARRAY[2.5, 3.5]) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT x, x LIKE ANY (ARRAY['p%', NULL]), x NOT ILIKE ALL ('{Q,R}'), x ~ ANY ('{}') FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT 1 = ANY (1);
SELECT n, n IN (1, NULL), n NOT IN (1, NULL), n NOT IN (1, 2), 2 IN (n, n + 1) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) WHERE n NOT IN (1, NULL);
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) WHERE n IN (1, 2, 5, 6) AND n NOT IN (2, 7, 8, NULL);
SELECT n, n IN (1, 5, 6, 7) AND n IN (2, 8, 9, 10), n NOT IN (1, 5, 6, 7) OR n NOT IN (2, 8, 9, 10) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);

-- Rows
SELECT (1, 2) = (1, 2), (1, NULL) = (1, 2), (1, NULL) = (2, 2), (1, NULL) <> (2, 2);
SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (NULL, 1) < (2, 0), (1, 2, NULL) < (1, 3, 0), ROW(1) >= ROW(1);
SELECT (1, NULL) IS DISTINCT FROM (1, NULL), (1, NULL) IS NOT DISTINCT FROM (1, 2);
SELECT k, x, (k, x) IS NULL, (k, x) IS NOT NULL, a IS NOT NULL, ROW(NULL, NULL) IS NULL FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT * FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) WHERE (k, x) > (2, 'q');
SELECT k, x, (k, x) IN ((2, 'q'), (4, 'z')), (k, x) NOT IN ((1, NULL)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT k, (k, 20) IN (SELECT k, y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)), (k, 21) NOT IN (SELECT k, y FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT (1, 2) = (SELECT 1, 2), (1, 2) < (SELECT 1, 3), (1, 2) = (SELECT 1, 2 WHERE false);
SELECT (1, 2) = ANY (SELECT 1, 2), (1, 2) <> ALL (SELECT 1, NULL::int);
SELECT (1, 2) = (1, 2, 3);
SELECT a, ROW(k, x), (a).x FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
-- refused
SELECT ROW(a.*, 1) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
-- refused
SELECT (a).* FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) ORDER BY a DESC;
SELECT a = a FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT count(DISTINCT (k, x)), count(a.*) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT ROW(1, 'a b', '', NULL, 'q"', ARRAY[1, 2], ROW(true));

-- GROUP BY and HAVING
SELECT g, count(*), count(v), sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g;
SELECT h + 1 AS next, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY next;
SELECT (h + 1) * 2, upper(g) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY h + 1, 2;
SELECT t.g, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g, t.g, 1;
SELECT h % 1 AS h, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY h;
SELECT 'all', 5, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY 1, 2;
SELECT 'all', count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE false GROUP BY 1;
SELECT count(*), sum(v), max(g) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE false;
SELECT count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE false GROUP BY ();
SELECT g, h FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY (g, h);
SELECT 1 FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) HAVING true;
SELECT 1 FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE false HAVING count(*) = 0;
SELECT count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) HAVING false;
SELECT 1 FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY count(*);
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g HAVING sum(v) > 30 OR g IS NULL ORDER BY max(v) DESC;
SELECT g, sum(sum(v)) OVER (ORDER BY g) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g;
SELECT h BETWEEN 1 AND 1, h IN (1, 3), nullif(h, 1), CASE h WHEN 1 THEN 'one' END FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY h;
SELECT v = 0, count(*) FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v) GROUP BY v;
SELECT count(*) FROM (VALUES (1.0), (1.00), (2)) t(v) GROUP BY v;
SELECT count(*) FROM (VALUES (interval '1 month'), ('30 days'), ('720 hours'), ('1 day')) t(v) GROUP BY v;
SELECT ARRAY[h], count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY 1;
SELECT g, v FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g;
SELECT h FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY h + 1;
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g HAVING v > 1;
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g ORDER BY v;
SELECT g, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY 2;
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY 3;
SELECT count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY 'g';
SELECT count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY -1;
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE sum(v) > 1;
SELECT sum(count(*)) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v);
SELECT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g HAVING rank() OVER () = 1;
SELECT count(*) FROM (VALUES ('1'::json)) t(j) GROUP BY j;
-- Weir lets HAVING use an output's name.
-- gives: b|70
SELECT g, sum(v) AS total FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g HAVING total > 30;

-- Grouping sets
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g, h);
SELECT g, h, grouping(g, h), grouping(h), count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY CUBE (g, h) ORDER BY 3, 1, 2;
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY GROUPING SETS ((g), (h), ());
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY GROUPING SETS (g, (g, h), g);
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g, ROLLUP (h);
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP ((g, h));
SELECT g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g), ROLLUP (g, h);
SELECT g, count(g), max(h) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (1, h);
SELECT g, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) WHERE false GROUP BY ROLLUP (g);
SELECT coalesce(g, 'total'), h + 1, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY CUBE (g, h + 1);
SELECT g, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g) HAVING g IS NULL;
SELECT g, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g) HAVING grouping(g) = 1;
SELECT * FROM (SELECT g, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g)) s WHERE g = 'a';
-- refused
SELECT 'all' AS label, count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (1);
SELECT g, rank() OVER (PARTITION BY grouping(g) ORDER BY sum(v)) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g);
SELECT grouping(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY ROLLUP (g);
SELECT grouping(g) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v);

-- DISTINCT
SELECT DISTINCT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n DESC;
SELECT ALL n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT DISTINCT n, n, 'a', NULL FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT DISTINCT n % 2 FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n % 2;
SELECT DISTINCT count(*) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g;
SELECT DISTINCT sum(v) OVER (PARTITION BY g) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v);
SELECT DISTINCT 1 FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) WHERE false;
SELECT count(*) FROM (SELECT DISTINCT v FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v)) s;
SELECT DISTINCT g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY v;
SELECT DISTINCT ON (g) * FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY g, h DESC;
SELECT DISTINCT ON (g) v FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY g DESC NULLS LAST, h NULLS FIRST LIMIT 2;
SELECT DISTINCT ON (1) h % 2 AS odd, v FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY odd, v DESC;
SELECT DISTINCT ON (g, h) g, h FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY h, g;
SELECT DISTINCT ON (g) g FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v);
SELECT DISTINCT ON (g) g, h, sum(v) FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) GROUP BY g, h ORDER BY g, sum(v) DESC;
SELECT DISTINCT ON (v) v, n FROM (VALUES (1.0, 2), (1.00, 1)) t(v, n) ORDER BY v, n;
SELECT DISTINCT ON (g) v FROM (VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30), ('b', NULL, 40), (NULL, 2, NULL)) t(g, h, v) ORDER BY v;

-- Set operations
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) UNION VALUES (1), (1), (NULL), (3), (3), (4);
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) UNION ALL VALUES (1), (1), (NULL), (3), (3), (4);
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) INTERSECT VALUES (1), (1), (NULL), (3), (3), (4);
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) INTERSECT ALL VALUES (1), (1), (NULL), (3), (3), (4);
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) EXCEPT VALUES (1), (1), (NULL), (3), (3), (4);
VALUES (1), (1), (1), (2), (NULL), (NULL), (3) EXCEPT ALL VALUES (1), (1), (NULL), (3), (3), (4) ORDER BY 1 DESC;
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3;
SELECT 1 UNION ALL SELECT 1 EXCEPT SELECT 2 UNION ALL SELECT 1;
SELECT 1 EXCEPT (SELECT 1 EXCEPT SELECT 1);
SELECT 1 AS a, 'x' AS b UNION SELECT 2.5, NULL ORDER BY a DESC;
SELECT 1::int2 UNION SELECT 3000000000 UNION SELECT 0.5::float4;
SELECT date '2024-01-01' UNION SELECT timestamptz '2024-01-01 00:00Z' UNION SELECT '2024-02-02';
SELECT '1' UNION SELECT 2;
SELECT NULL UNION SELECT NULL;
SELECT count(*) FROM (SELECT 1.0 INTERSECT SELECT 1.00) s;
SELECT k, k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) EXCEPT SELECT k, 2 FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y);
(SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT 1) UNION ALL (SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n DESC LIMIT 2);
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) UNION ALL SELECT 0 ORDER BY n LIMIT 2 OFFSET 1;
-- refused
SELECT FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) UNION ALL SELECT;
SELECT NULL UNION SELECT NULL UNION SELECT 1;
SELECT 1 UNION SELECT 'a';
SELECT 1 UNION SELECT true;
SELECT 1 UNION SELECT 1, 2;
SELECT 1 AS a UNION SELECT 2 AS b ORDER BY b;
SELECT '1'::json UNION SELECT '1'::json;

-- ORDER BY, LIMIT and FETCH
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n NULLS FIRST;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n DESC NULLS LAST;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n USING >;
SELECT -n AS n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n;
SELECT -n AS n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n + 0;
SELECT -n AS n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY t.n;
SELECT n, n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n, 1 DESC;
SELECT x FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) ORDER BY k IS NULL DESC, k DESC, x DESC;
SELECT x FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) ORDER BY 1 + 1, row_number() OVER (ORDER BY x DESC);
SELECT v FROM (VALUES ('b'), ('B'), ('é'), (''), ('a b'), ('ab'), ('😀'), ('ｚ')) t(v) ORDER BY v COLLATE "C";
SELECT v FROM (VALUES (10), (9.5), (-0.01), (-100), ('NaN'), ('-Infinity'), (0)) t(v) ORDER BY v;
SELECT v, n FROM (VALUES (0::float8, 1), ('-0', 2), ('NaN', 3), (-'NaN'::float8, 4), ('Infinity', 5)) t(v, n) ORDER BY v, n;
SELECT v FROM (VALUES (interval '1 month'), ('31 days'), ('25 hours'), ('1 day')) t(v) ORDER BY v;
SELECT v FROM (VALUES (ARRAY[1, NULL]), ('{1,2}'), ('{1}'), ('{}'), (NULL)) t(v) ORDER BY v;
SELECT array_agg(n) FROM (SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n DESC) s;
SELECT k AS v, x AS v FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) ORDER BY v;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY 0;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY -1;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY 'n';
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT ALL OFFSET NULL;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n OFFSET 1 LIMIT '2';
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT 1.5;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT NULL OFFSET 4;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT 9223372036854775807 OFFSET 3;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) LIMIT 0;
SELECT * FROM (SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n LIMIT 3) s WHERE n > 1;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n OFFSET 3 ROWS FETCH NEXT ROW ONLY;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n FETCH FIRST 2 ROWS WITH TIES;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n OFFSET 1 FETCH FIRST 1 ROW WITH TIES;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) ORDER BY n OFFSET 2 FETCH FIRST 0 ROWS WITH TIES;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) FETCH FIRST 1 ROW WITH TIES;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) LIMIT -1;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) OFFSET -1;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) LIMIT n;
SELECT n FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) LIMIT true;

-- VALUES
VALUES (1, 'a'), (2.5, NULL);
VALUES (2), (1), (3) ORDER BY column1 DESC LIMIT 2;
VALUES (2), (1) ORDER BY -column1;
VALUES (NULL), (NULL);
VALUES ((SELECT 1)), (1 + 1);
SELECT * FROM (VALUES (1, 2)) t(a);
SELECT * FROM (VALUES (1)) t(a, b);
VALUES (1), (1, 2);
VALUES (1), (true);
VALUES (count(*));

-- WITH
WITH s AS (SELECT * FROM (VALUES (1), (2), (2), (3), (NULL)) t(n)), u(m) AS (SELECT n + 1 FROM s) SELECT * FROM s JOIN u ON n = m;
WITH s AS MATERIALIZED (SELECT 1 AS n), u AS NOT MATERIALIZED (SELECT 2 AS n) SELECT * FROM s, u, s again;
WITH s AS (SELECT 1 AS n) SELECT * FROM (WITH s AS (SELECT n + 1 AS n FROM s) SELECT * FROM s) u, s;
WITH rooms AS (SELECT count(*) AS n FROM rooms) SELECT n, (SELECT count(*) FROM public.rooms) FROM rooms;
WITH s AS (SELECT 1 / 0) SELECT 1;
WITH s AS (SELECT 1 AS n) SELECT n FROM s UNION ALL SELECT n + 1 FROM s;
SELECT k, (WITH s AS (SELECT a.k * 2 AS m) SELECT (SELECT m FROM s) FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) WHERE z) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
WITH s AS (SELECT k) SELECT (SELECT * FROM s) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
WITH s AS (SELECT * FROM u), u AS (SELECT 1) SELECT * FROM s;
WITH s AS (SELECT 1), s AS (SELECT 2) SELECT * FROM s;
WITH s AS (SELECT missing) SELECT 1;
WITH s AS (SELECT '1' AS n) SELECT n + 1 FROM s;
WITH RECURSIVE s(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM s WHERE n < 100) SELECT sum(n) FROM s;
WITH RECURSIVE s(n) AS (SELECT 0 UNION SELECT (n + 3) % 7 FROM s) SELECT * FROM s;
WITH RECURSIVE s(n) AS (VALUES (1), (1), (NULL) UNION SELECT n FROM s) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT * FROM s LIMIT 5;
WITH RECURSIVE s(a, b) AS (SELECT 0::numeric, 1::numeric UNION ALL SELECT b, a + b FROM s WHERE b < 1e25) SELECT max(b) FROM s;
WITH RECURSIVE e(up, down) AS (VALUES ('site', 'a'), ('site', 'b'), ('a', 'lab')), s(name, path) AS (SELECT 'site', 'site' UNION ALL SELECT down, path || '/' || down FROM s JOIN e ON up = name) SELECT * FROM s ORDER BY path;
WITH RECURSIVE e(a, b) AS (VALUES (1, 2), (2, 3), (3, 1)), s(n, seen) AS (SELECT 1, ARRAY[1] UNION ALL SELECT b, seen || b FROM e, s WHERE a = n AND b <> ALL (seen)) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 3) SELECT * FROM s a, s b WHERE a.n < b.n;
WITH RECURSIVE s AS (SELECT * FROM u), u AS (SELECT 1 AS n UNION SELECT 2) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT (SELECT min(k) FROM (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y) WHERE k > n) FROM s WHERE n IS NOT NULL) SELECT * FROM s;
SELECT k, (WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < a.k) SELECT sum(n) FROM s) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM s WHERE n < 3) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT n FROM s UNION ALL SELECT 1) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT 1 UNION SELECT a.n FROM s a, s b) SELECT * FROM s;
-- gives: 1
WITH RECURSIVE s(n) AS (SELECT 1 UNION SELECT max(n) FROM s) SELECT * FROM s;
-- gives: 1 / 3 / 4
WITH RECURSIVE s(n) AS (SELECT 1 UNION SELECT k FROM (VALUES (1, true), (3, false), (4, NULL)) c(k, z) LEFT JOIN s ON n = k) SELECT * FROM s;
WITH RECURSIVE s(n) AS (SELECT 1 UNION SELECT 2 WHERE EXISTS (SELECT FROM s)) SELECT * FROM s;

-- Functions that return sets
SELECT * FROM generate_series(1, 3);
SELECT g, g.g FROM generate_series(5, 1, -2) g;
SELECT g, n FROM generate_series(0.5, 2) g(n);
SELECT * FROM generate_series(1, NULL);
SELECT * FROM generate_series(9223372036854775806, 9223372036854775807);
SELECT * FROM generate_series(1, 3, 0);
SELECT count(*), sum(g) FROM generate_series(1, 20000) g;
SELECT * FROM generate_series(1, (SELECT 2)) WITH ORDINALITY;
SELECT * FROM unnest(ARRAY['b', NULL, 'a']) WITH ORDINALITY u(v, i) ORDER BY i DESC;
SELECT * FROM unnest(ARRAY[1, 2, 3], ARRAY['a']) WITH ORDINALITY;
SELECT * FROM (VALUES (ARRAY[1, 2]), ('{}'), (NULL)) t(v) LEFT JOIN unnest(v) WITH ORDINALITY u ON true;
SELECT * FROM abs(-1), upper('a') u, lower(NULL) WITH ORDINALITY l;
SELECT generate_series(1, 3), generate_series(1, 2) * 10, 'x';
SELECT generate_series(1, 2), generate_series(1, 2);
SELECT k, generate_series(2, k) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT generate_series(1, 3) AS g ORDER BY g DESC LIMIT 2;
SELECT DISTINCT unnest(ARRAY[1, 1, 2]);
SELECT count(*), generate_series(1, max(n)) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT unnest(ARRAY[k, 1]) AS u, count(*) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x) GROUP BY u;
SELECT row_number() OVER (), generate_series(1, 2);
SELECT count(*) FROM (SELECT generate_series(1, n) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n)) s;
SELECT 1 WHERE generate_series(1, 2) = 1;
SELECT sum(generate_series(1, 2));
SELECT CASE WHEN true THEN generate_series(1, 2) END;
SELECT coalesce(generate_series(1, 2), 0);
SELECT * FROM sum(1);

-- The names of columns
SELECT 1, 'a', NULL, true, -1, 1 + 1, (2);
SELECT 1::int, 1::bigint, 1::float, '1'::double precision, 1::decimal, 'a'::varchar, 't'::boolean, '{1}'::int[];
SELECT date '2024-01-01', interval '1 day', timestamp with time zone '2024-01-01', CAST('1:00' AS time);
SELECT k::text, (k), abs(k)::text, (k + 1)::text, -k, a.k, x COLLATE "C" FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT CASE WHEN true THEN 1 END, CASE WHEN true THEN 1 ELSE k END, CASE WHEN true THEN 1 END::text FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT coalesce(1), nullif(1, 2), greatest(1), least(1), ARRAY[1], (ARRAY[1])[1], ROW(1), (1, 2);
SELECT trim('a'), trim(LEADING FROM 'a'), substring('a' FROM 1), position('a' IN 'a'), overlay('a' PLACING 'b' FROM 1);
SELECT extract(day FROM date '2024-01-01'), timestamp '2024-01-01' AT TIME ZONE 'UTC', ceil(1.5), ceiling(1.5), pg_catalog.abs(1);
SELECT (SELECT max(n) FROM (VALUES (1), (2), (2), (3), (NULL)) t(n)), (SELECT * FROM (SELECT 1 AS deep) s), (SELECT 1 AS a UNION SELECT 1), (VALUES (1));
SELECT 1 AS "Mixed Case", 2 AS Folded, 3 bare, 4 AS select, 5 AS "a.b", 6 AS "a""b", 7 AS é;
-- same as: SELECT 1 AS a;
SELECT a123456789b123456789c123456789d123456789e123456789f123456789g1234 AS a FROM (SELECT 1 AS a123456789b123456789c123456789d123456789e123456789f123456789g1234, 2 AS a123456789b123456789c123456789d123456789e123456789f123456789g1235) t;

-- The reach of names
-- refused
SELECT;
SELECT FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT *;
SELECT T.N, "t"."n" FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT "N" FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT k FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y);
SELECT a.y FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x), (VALUES (2, 20), (2, 21), (3, 30), (NULL, 0), (4, NULL)) b(k, y);
SELECT missing.* FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT n AS m, m + 1 FROM (VALUES (1), (2), (2), (3), (NULL)) t(n);
SELECT n AS m FROM (VALUES (1), (2), (2), (3), (NULL)) t(n) WHERE m > 1;
SELECT * FROM (SELECT 1 AS a, 2 AS a) s;
SELECT a FROM (SELECT 1 AS a, 2 AS a) s;
SELECT t FROM (VALUES (1, 2)) t(t, u);
SELECT (SELECT a.k FROM (VALUES (9)) a(k)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT (SELECT a.x FROM (VALUES (9)) a(k)) FROM (VALUES (1, 'p'), (2, 'q'), (2, 'r'), (NULL, 's'), (4, NULL)) a(k, x);
SELECT count(public.rooms.temp), count(rooms.temp) FROM public.rooms;
SELECT count(rooms.temp) FROM rooms r;
SELECT count(elsewhere.rooms.temp) FROM rooms;
SELECT count(third) FROM rooms r(first, second, third);
SELECT * FROM missing;
SELECT missing(1);
SELECT 1 +;
-- Words that other dialects reserve, and forms that sqlparser lacks
SELECT top, sort, struct, trim, match, open sample FROM (VALUES (1, 2, 3, 4, 5, 6)) cluster(top, sort, struct, trim, match, open);
SELECT 1 IN (VALUES (1), (2)), 3 = ANY (VALUES (1), (2)), 2 IN ((SELECT 2 UNION SELECT 3)), trim(BOTH FROM ' a ');
SELECT EXISTS (SELECT NULL), NOT EXISTS (SELECT 1 WHERE false);
-- A condition that reads no column still filters the one row of an aggregate
SELECT * FROM (SELECT count(*) AS n, 'x' AS k FROM rooms) s WHERE k = 'y';
SELECT count(*) FROM rooms HAVING (SELECT false);
SELECT v, rank() OVER (ORDER BY v), count(*) OVER (PARTITION BY v) FROM (VALUES (0::float8), ('-0'), (1)) t(v);
TABLE weather;
SELECT count(*) FROM (TABLE weather UNION ALL TABLE weather) w JOIN ONLY meters m ON true;
SELECT 1_000;
SELECT 1day;
-- refused
SELECT 'a '::bpchar = 'a'::bpchar;
