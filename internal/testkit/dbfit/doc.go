// Package dbfit tests that Firn's ID types pass through real databases and
// their drivers. It lives apart so that the types' own packages need no driver.
package dbfit
