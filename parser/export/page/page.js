// Starts the page.

const slowRanks = records(data.answers.findings).filter(({ code }) => code === "slow-rank");
const timeline = data.timeline?.lanes.length ? new Timeline(data.timeline) : null;
if (timeline) timeline.slowOwners = slowRanks.map(ownerOf);

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.getElementById("theme").textContent = dark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
document.getElementById("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));

if (data.command === "report") addReport();
else if (data.command === "diff") addDiff();
else addMerge();
for (const anchor of document.querySelectorAll(".skip, #filtered")) anchor.addEventListener("click", follow({ section: anchor.hash.slice(1) }));
startSearch();
