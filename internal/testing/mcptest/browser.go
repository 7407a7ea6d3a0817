package mcptest

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
)

// BrowserArgument makes a test binary that calls ServeIfAsked Visit its next argument.
const BrowserArgument = "mcptest-browser"

var (
	formAction = regexp.MustCompile(`<form action="([^"]+)"`)
	formInput  = regexp.MustCompile(`<input [^>]*name="([^"]+)" value="([^"]*)"`)
)

// Visit plays a user who consents: it follows redirects, and submits a form as it is filled in.
func Visit(address string) error {
	page, err := readPage(http.Get(address)) //nolint:gosec,noctx,bodyclose // a test's own server
	action := formAction.FindStringSubmatch(page)
	if action == nil {
		return err
	}
	form := url.Values{}
	for _, input := range formInput.FindAllStringSubmatch(page, -1) {
		form.Set(input[1], input[2])
	}
	_, err = readPage(http.PostForm(action[1], form)) //nolint:noctx,bodyclose // as above
	return err
}

func readPage(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("HTTP %d: %s", response.StatusCode, page)
	}
	return string(page), err
}
