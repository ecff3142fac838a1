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
  classify(text.value || !file.files.length ? text.value : file.files[0]);
});
file.addEventListener("change", () => file.files.length && classify(file.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1) notice.textContent = "Drop one file at a time.";
  else classify(files[0]);
});
