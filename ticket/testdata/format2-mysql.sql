CREATE TABLE firn_tickets (
    stub         CHAR(1) NOT NULL PRIMARY KEY,
    format       INT NOT NULL,
    server_id    VARCHAR(32) NOT NULL,
    state        VARCHAR(16) NOT NULL,
    servers      TEXT NOT NULL,
    id_offset    INT NOT NULL,
    id_increment INT NOT NULL,
    last_id      BIGINT NOT NULL
) ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
INSERT INTO firn_tickets VALUES ('a', 2, 'QZ4KJ7N2WXH5TB3MDC6RVYAEFG', 'ready', 'QZ4KJ7N2WXH5TB3MDC6RVYAEFG,L5PUS2IO7HDW3XKC4NBMZT6JRA mariadb-trigger:1:179000000025 mariadb:1:1790000000', 1, 2, 7001);
