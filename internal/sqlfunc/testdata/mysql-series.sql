-- What MySQL and MariaDB store of a series that has reached number 41. Later releases must go on from it.
CREATE TABLE firn_series (
  name VARBINARY(63) PRIMARY KEY,
  format TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  zone VARCHAR(64) NOT NULL,
  fiscal_start INT NOT NULL,
  template TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  width INT NOT NULL,
  date_fields TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL
) ENGINE = InnoDB;
CREATE TABLE firn_series_last (
  series VARBINARY(63), date_key VARBINARY(100), scope VARBINARY(128), last_number BIGINT NOT NULL,
  PRIMARY KEY (series, date_key, scope)
) ENGINE = InnoDB;
CREATE TABLE firn_series_users (
  series VARBINARY(63), user_name VARBINARY(512), PRIMARY KEY (series, user_name)
) ENGINE = InnoDB;
INSERT INTO firn_series VALUES ('invoices', 'INV-{scope}-{YYYY}-{N:6}', 'UTC', 0, 'INV-{SCOPE}-{YYYY}-{N}', 6, '{YYYY}');
INSERT INTO firn_series_last VALUES ('invoices', '2026', 'm42', 41);
INSERT INTO firn_series_users VALUES ('invoices', 'admin');
