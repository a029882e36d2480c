// Wires the page's fixed controls, and shows the first page.
import { saveProof } from "./proof.js";
import { navigate, startRouter, warn } from "./router.js";

const search = document.querySelector("input[type=search]");
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (search.value.trim()) navigate(`#/search/${encodeURIComponent(search.value.trim().toWellFormed())}`);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

addEventListener("click", (event) => {
  const request = event.target.closest?.("[data-proof]")?.dataset.proof;
  if (request) saveProof(request).then(() => warn(""), (error) => warn(error.message));
});

startRouter();

// The system's scheme holds until the button is pressed.
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
});
