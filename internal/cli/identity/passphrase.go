package identity

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/term"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/keyfile"
)

const passphraseAttempts = 3

func (u *User) readPassphraseFile() ([]byte, error) {
	path, read := u.passphrasePath, textfile.ReadSmall
	if path == "-" {
		read = u.console.ReadText
	}
	text, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("--passphrase-file: %w", err)
	}
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		text = text[:end]
	}
	if len(text) == 0 {
		return nil, fmt.Errorf("--passphrase-file: the first line of %s is empty", path)
	}
	return text, nil
}

func decryptAtPrompt(path string, file *keyfile.File) (crypto.Signer, error) {
	prompt := fmt.Sprintf("Passphrase for %s: ", terminal.Safe(path))
	for range passphraseAttempts {
		passphrase, err := promptPassphrase(prompt)
		if err != nil {
			return nil, err
		}
		if key, err := file.Unlock(passphrase); !errors.Is(err, keyfile.ErrPassphrase) && !errors.Is(err, keyfile.ErrLocked) {
			return key, err
		}
		prompt = "Wrong passphrase, try again: "
	}
	return nil, keyfile.ErrPassphrase
}

func promptNewPassphrase() ([]byte, error) {
	passphrase, err := promptPassphrase("Passphrase for the new key: ")
	if err != nil {
		return nil, err
	}
	if len(passphrase) == 0 {
		return nil, exit.WithFix(errors.New("the passphrase is empty"), "for a key without one, pass --no-passphrase")
	}
	again, err := promptPassphrase("Once more: ")
	if err == nil && !bytes.Equal(passphrase, again) {
		return nil, errors.New("the two passphrases differ; no key was made")
	}
	return passphrase, err
}

// promptPassphrase asks on the terminal itself, which leaves the streams to the command.
func promptPassphrase(prompt string) ([]byte, error) {
	input, output := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		input, output = "CONIN$", "CONOUT$"
	}
	keyboard, err := os.OpenFile(input, os.O_RDWR, 0)
	if err != nil {
		return nil, exit.WithFix(fmt.Errorf("asking for the passphrase: %w", err), "pass --passphrase-file FILE")
	}
	defer keyboard.Close()
	screen, err := os.OpenFile(output, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer screen.Close()
	fmt.Fprint(screen, prompt)
	defer fmt.Fprintln(screen)
	return readWithoutEcho(int(keyboard.Fd()))
}

// readWithoutEcho gives the terminal its echo back after Ctrl-C too.
func readWithoutEcho(fd int) ([]byte, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return nil, errors.Join(errors.New("interrupted"), term.Restore(fd, before))
	}
}

// NewKeyPassphrase returns the passphrase for a key about to be made; nil if none is wanted.
func (u *User) NewKeyPassphrase(none bool) ([]byte, error) {
	switch {
	case none && u.passphrasePath != "":
		return nil, errors.New("--no-passphrase contradicts --passphrase-file (or KEDGE_PASSPHRASE_FILE)")
	case none:
		return nil, nil
	case u.passphrasePath != "":
		return u.readPassphraseFile()
	case u.console.CanPrompt():
		return promptNewPassphrase()
	}
	return nil, exit.WithFix(errors.New("no terminal to ask for the new key's passphrase"),
		"pass --passphrase-file FILE, or --no-passphrase for an unencrypted key")
}
