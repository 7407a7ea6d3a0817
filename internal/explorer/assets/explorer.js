// Every page works without this script. It adds the copy buttons, and hashes a file.
"use strict";

function offerCopy(command) {
  const button = command.querySelector("button");
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(command.querySelector("code").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// On a narrow screen the graph scrolls, and should start at the page's own record.
function centreGraph(graph) {
  const own = graph.querySelector(".own").getBoundingClientRect();
  const frame = graph.getBoundingClientRect();
  graph.scrollLeft += own.left + own.width / 2 - (frame.left + frame.width / 2);
}

function withdrawAnswer() {
  document.querySelector("#result").replaceChildren();
}

// An answer stands only under the question that it was given for.
function tieAnswerTo(form) {
  form.addEventListener("input", withdrawAnswer);
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) {
      withdrawAnswer();
      form.reset();
      location.reload();
    }
  });
}

function offerHashing(drop) {
  const form = drop.closest("form");
  const input = drop.querySelector("input");
  const status = drop.querySelector("[role=status]");
  const progress = drop.querySelector("progress");
  const lookUp = form.querySelector("button");
  let worker;

  function finish(message) {
    if (worker) {
      worker.onmessage = null;
      worker.terminate();
    }
    progress.hidden = true;
    lookUp.disabled = false;
    input.value = "";
    status.textContent = message;
  }

  function hash(files) {
    // Whatever becomes of the new file, the last one's digest and answer are not about it.
    withdrawAnswer();
    form.elements.artifact.value = "";
    if (files.length !== 1) {
      return finish("One file at a time, please");
    }
    const [file] = files;
    const fail = () => finish(`${file.name} cannot be read. Is it a folder?`);
    finish(`Hashing ${file.name}`);
    lookUp.disabled = true;
    Object.assign(progress, { hidden: false, max: file.size || 1, value: 0 });
    worker = new Worker(drop.dataset.worker);
    worker.onerror = fail;
    worker.onmessage = ({ data }) => {
      if (data.failed) {
        fail();
      } else if (data.digest) {
        finish(`Hashed ${file.name}`);
        form.elements.artifact.value = data.digest;
        form.requestSubmit();
        // The answer's page shows the name, which the registry is never told.
        sessionStorage.setItem(data.digest, file.name);
      } else {
        progress.value = data.done;
      }
    };
    worker.postMessage(file);
  }

  drop.hidden = false;
  form.elements.artifact.addEventListener("input", () => finish(""));
  input.addEventListener("change", () => hash([...input.files]));
  // The whole page takes the file: a near miss would make the browser open it.
  addEventListener("dragover", (event) => {
    event.preventDefault();
    drop.classList.add("over");
  });
  addEventListener("dragleave", () => drop.classList.remove("over"));
  addEventListener("drop", (event) => {
    drop.classList.remove("over");
    if (event.dataTransfer.files.length > 0) {
      event.preventDefault();
      hash([...event.dataTransfer.files]);
    }
  });
}

function showFileName(label) {
  label.textContent = sessionStorage.getItem(label.dataset.digest)?.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd") ?? "";
}

if (navigator.clipboard) {
  document.querySelectorAll(".command").forEach(offerCopy);
}
document.querySelectorAll(".graph").forEach(centreGraph);
document.querySelectorAll("#who").forEach(tieAnswerTo);
document.querySelectorAll("#drop").forEach(offerHashing);
document.querySelectorAll("#file-name").forEach(showFileName);
