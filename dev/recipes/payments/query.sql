-- name: CreatePayment :exec
INSERT INTO payments (id, cents) VALUES ($1, $2);

-- name: GetPayment :one
SELECT * FROM payments WHERE id = $1;
