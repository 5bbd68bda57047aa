CREATE TABLE payments (id bigint PRIMARY KEY, cents bigint NOT NULL);
