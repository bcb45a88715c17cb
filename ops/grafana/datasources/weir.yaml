# Weir as a PostgreSQL data source. Grafana takes the two variables from its environment.
apiVersion: 1

datasources:
  - name: Weir
    uid: weir
    type: grafana-postgresql-datasource
    isDefault: true
    url: $WEIR_PG_ADDRESS
    # Weir takes any user name.
    user: grafana
    jsonData:
      database: weir
      sslmode: disable
      postgresVersion: 1500
      timescaledb: false
    secureJsonData:
      password: $WEIR_TOKEN
