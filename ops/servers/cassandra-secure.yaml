
authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  store_type: PKCS12
  # Relative to the instance's folder.
  keystore: ../tls/server.p12
  keystore_password: weir-test-keystore
