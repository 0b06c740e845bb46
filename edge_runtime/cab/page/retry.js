window.retryLoad = setInterval(async () => {
  const answer = await fetch("api/now").catch(() => null);
  if (answer?.ok) location.reload();
}, 20000);
