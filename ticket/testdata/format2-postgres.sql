CREATE TABLE firn_tickets (
    stub         CHAR(1) NOT NULL PRIMARY KEY,
    format       INT NOT NULL,
    server_id    VARCHAR(32) NOT NULL,
    state        VARCHAR(16) NOT NULL,
    servers      TEXT NOT NULL,
    id_offset    INT NOT NULL,
    id_increment INT NOT NULL,
    last_id      BIGINT NOT NULL
);
CREATE SEQUENCE firn_tickets_seq OWNED BY firn_tickets.last_id;
INSERT INTO firn_tickets VALUES ('a', 2, 'L5PUS2IO7HDW3XKC4NBMZT6JRA', 'ready', 'QZ4KJ7N2WXH5TB3MDC6RVYAEFG,L5PUS2IO7HDW3XKC4NBMZT6JRA postgres:7590000000000000001:00000001:16384:16390', 2, 2, 9000);
SELECT setval('firn_tickets_seq', 9000);
