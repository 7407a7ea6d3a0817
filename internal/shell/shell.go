// Package shell runs a command line that the user wrote, as their system's shell would.
package shell
