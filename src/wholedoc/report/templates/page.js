const [text, asked, file, key, notice, result] =
  ["text", "asked", "file", "key", "status", "result"].map((id) => document.getElementById(id));
let latest;

async function classify(body) {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  const query = new URLSearchParams({ name: body.name ?? "", asked: asked.value });
  notice.textContent = "Reading…";
  result.replaceChildren();
  try {
    const response = await fetch(`view?${query}`, { method: "POST", body, signal, headers: { "X-API-Key": key.value } });
    if (!response.ok) throw new Error((await response.json()).detail);
    result.innerHTML = await response.text(); // which the server has escaped
    notice.textContent = "";
  } catch (error) {
    if (!signal.aborted) notice.textContent = error.message;
  }
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = file.files[0] ?? text.value;
  if (body) classify(body);
  else notice.textContent = "Paste a text or drop a file first.";
});
text.addEventListener("input", () => (file.value = "")); // whichever was given last counts
file.addEventListener("change", () => file.files.length && classify(file.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1) notice.textContent = "Drop one file at a time.";
  else classify((file.files = files)[0]);
});
