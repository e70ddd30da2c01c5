#include "intercept/client/client.h"

int main(int argc, char** argv) {
  using namespace client;
  Scenarios scenarios;
  for (const auto more :
       {launchScenarios, memoryScenarios, eventScenarios, programScenarios, lifetimeScenarios,
        observerScenarios, stressScenarios, failureScenarios, unorderedScenarios, watchScenarios}) {
    scenarios.merge(more());
  }
  require(argc > 1 && scenarios.contains(argv[1]), "the name of a scenario");
  Client client({argv + 2, argv + argc});
  scenarios.at(argv[1])(client);
}
