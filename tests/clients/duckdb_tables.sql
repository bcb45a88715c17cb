-- DuckDB's own reading of the files that test_duckdb.py imports into Weir.

-- One thread numbers the rows in file order.
SET threads = 1;

-- Where DuckDB's defaults differ from PostgreSQL's.
SET TimeZone = 'UTC';
SET integer_division = true;
SET default_null_order = 'nulls_last_on_asc_first_on_desc';

CREATE MACRO lines(file, separator) AS TABLE
SELECT *, row_number() OVER () AS line
FROM read_csv(getvariable('data') || '/' || file, delim = separator, quote = '"',
    header = false, skip = 1, all_varchar = true);

CREATE TABLE office AS
SELECT timezone('Europe/Brussels', column1::timestamp) AS time, column5::double AS "CO2",
    column3::double AS humidity, column4::double AS light, column7::double AS occupancy,
    column2::double AS temperature
FROM lines('buildings/occupancy_data*.txt', ',');

-- Of two rows for one meter and time, the later counts.
CREATE TABLE meters AS
SELECT strptime(column1, '%d/%m/%Y %H:%M:%S')::timestamptz AS time, column0 AS meter,
    column3::double AS diff, column2::double AS reading
FROM lines('meters/daiad_swm_trialA.csv.gz', ';')
QUALIFY row_number() OVER (PARTITION BY column0, column1 ORDER BY line DESC) = 1;

-- A row exists only where some field has a reading.
CREATE TABLE ahu AS
SELECT timezone('America/Chicago', column00::timestamp) AS time, column01::double AS cooling,
    column02::double AS damper, column20::double AS fan, column09::double AS mixed,
    column15::double AS occupied, column10::double AS outside, column12::double AS supply
FROM lines('buildings/openfdd_ahu7.csv.gz', ',')
WHERE coalesce(cooling, damper, fan, mixed, occupied, outside, supply) IS NOT NULL;

CREATE TABLE ambient AS
SELECT column0::timestamptz AS time, column1::double AS value
FROM lines('buildings/nab_ambient_temperature_system_failure.csv', ',');

CREATE TABLE machine AS
SELECT column0::timestamptz AS time, column1::double AS value
FROM lines('buildings/nab_machine_temperature_system_failure.csv', ',')
QUALIFY row_number() OVER (PARTITION BY column0 ORDER BY line DESC) = 1;
