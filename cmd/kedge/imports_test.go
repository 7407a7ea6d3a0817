package main

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestPublicPackagesStayLight(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./acdp", "./anchor", "./canon", "./client", "./contracthash", "./did", "./keyfile", "./toollock", "./trust")
	list.Dir, list.Stderr = repository, t.Output()
	linked, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := regexp.MustCompile(`(?m)^(database/sql|testing|.*(sqlite|pgx|goose|cobra|pflag|prometheus|progressbar|a2aproject).*)$`)
	if found := heavy.FindAll(linked, -1); found != nil {
		t.Errorf("a program that uses the library would link %q", found)
	}
}
