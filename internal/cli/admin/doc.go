// Package admin holds the commands that run and look after a registry or a witness.
package admin
