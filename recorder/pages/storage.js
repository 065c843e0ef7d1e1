// Reports what an origin has in localStorage before its scripts run. On frozen pages, `saved` has
// those reports by origin, and they are put back.
(page, { saved }) => {
  if (typeof document === "undefined" || !location.protocol.startsWith("http")) return;
  try {
    if (!saved) {
      page.report("storage", { origin, items: { ...localStorage } });
    } else if (saved[origin]) {
      if (!localStorage.length)
        for (const [key, value] of Object.entries(saved[origin])) localStorage.setItem(key, value);
      page.report("storage", { origin });
    }
  } catch {
    // A sandboxed frame has no storage.
  }
}
