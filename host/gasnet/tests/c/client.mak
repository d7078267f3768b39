# Builds the test client as a runtime's makefile would. The driver sets the variables.
include $(FRAGMENT)

$(PROGRAM):
	$(GASNET_CC) $(GASNET_CPPFLAGS) $(GASNET_CFLAGS) $(WARNINGS) $(CLIENT_FLAGS) -c $(SOURCES)
	$(GASNET_LD) $(GASNET_LDFLAGS) $(CLIENT_FLAGS) -o $@ $(notdir $(SOURCES:.c=.o)) $(GASNET_LIBS)
